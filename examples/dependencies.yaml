# An app that starts once its database is Ready, with the database's output and a Secret.
#
#   windlass run -f examples/dependencies.yaml
#
# Change `domain`, and the app follows. Change the password, and it runs again too.
apiVersion: windlass/v1
kind: Secret
metadata:
  name: db-login
stringData:
  password: change-me
---
apiVersion: windlass/v1
kind: Resource
metadata:
  name: database
spec:
  params: {domain: shop.internal}
  tasks:
    - name: create
      kind: Exec
      spec:
        env: {DOMAIN: "{{ params.domain }}"}
        script: echo "host=db.$DOMAIN" >> "$WINDLASS_OUTPUT"
---
apiVersion: windlass/v1
kind: Resource
metadata:
  name: app
spec:
  dependsOn: [database]
  rerunOn: [db-login]
  tasks:
    - name: start
      kind: Exec
      spec:
        env:
          DATABASE_URL: postgres://app:{{ secrets.db_login.password }}@{{ deps.database.outputs.host }}
        script: echo "connecting to $DATABASE_URL"    # the log shows the password as ***
