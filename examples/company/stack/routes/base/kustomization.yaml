resources: [routes.yaml]
