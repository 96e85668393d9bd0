# A web server on a free port of loopback, which serves `public` in its folder.

variable "folder" {
  type = string
}

resource "terraform_data" "process" {
  input            = var.folder
  triggers_replace = var.folder

  provisioner "local-exec" {
    environment = { FOLDER = self.input }
    command     = <<-EOT
      set -e
      mkdir -p "$FOLDER/public"
      cd "$FOLDER"
      python3 -u -m http.server 0 --bind 127.0.0.1 --directory public > log 2>&1 &
      echo $! > pid
      until grep -qs ' port ' log; do kill -0 "$(cat pid)"; sleep 0.1; done
      sed -n 's/.* port \([0-9]*\) .*/\1/p' log > port
    EOT
  }

  provisioner "local-exec" {
    when        = destroy
    environment = { FOLDER = self.input }
    command     = "kill \"$(cat \"$FOLDER/pid\")\"; rm -rf \"$FOLDER\""
  }
}

data "local_file" "port" {
  filename = "${terraform_data.process.output}/port"
}

output "port" {
  value = tonumber(trimspace(data.local_file.port.content))
}
