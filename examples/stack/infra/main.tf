variable "folder" { type = string }

resource "random_pet" "database" {}

resource "terraform_data" "database" {
  input = "${var.folder}/shop-${random_pet.database.id}.db"

  provisioner "local-exec" {
    when        = destroy
    command     = "rm -f \"$DATABASE\""
    environment = { DATABASE = self.input }
  }
}

output "database" { value = terraform_data.database.output }
