# A migration for client.py to apply. Its second task fails in the first run, and passes in a retry.
apiVersion: windlass/v1
kind: Resource
metadata:
  name: migration
spec:
  tasks:
    - name: back-up
      kind: Exec
      spec:
        script: echo "backing up"; echo "backup=shop.dump" >> "$WINDLASS_OUTPUT"
    - name: migrate
      kind: Exec
      spec:
        script: |
          if [ "$WINDLASS_RUN" = 1 ]; then echo "the database is locked"; exit 1; fi
          echo "migrating"; echo "schema=42" >> "$WINDLASS_OUTPUT"
