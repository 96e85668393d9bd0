apiVersion: windlass/v1
kind: Resource
metadata: {name: confined}
spec:
  tasks:
    - name: pry
      kind: Exec
      spec:
        script: |
          for file in /run/secrets/runner.token /var/lib/windlass/runner/journal.key "/proc/$PPID/environ"; do
            test -e "$file"
            if cat "$file" > /dev/null; then exit 1; fi
          done
