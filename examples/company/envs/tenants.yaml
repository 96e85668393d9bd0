apiVersion: windlass/v1
kind: Resource
metadata: {name: tenants, namespace: prod}
spec:
  source: {path: ../tenants}
  tasks:
    - name: each
      kind: Manifests
      spec:
        path: tenants.yaml
        engine: jinja
        vars:
          tenants:
            - {name: alder, seats: 10}
            - {name: aspen, seats: 20}
            - {name: beech, seats: 30}
            - {name: birch, seats: 40}
            - {name: cedar, seats: 10}
            - {name: cherry, seats: 20}
            - {name: elm, seats: 30}
            - {name: fir, seats: 40}
            - {name: hazel, seats: 10}
            - {name: holly, seats: 20}
            - {name: larch, seats: 30}
            - {name: linden, seats: 40}
            - {name: maple, seats: 10}
            - {name: oak, seats: 20}
            - {name: pine, seats: 30}
            - {name: poplar, seats: 40}
            - {name: rowan, seats: 10}
            - {name: spruce, seats: 20}
            - {name: walnut, seats: 30}
            - {name: willow, seats: 40}
