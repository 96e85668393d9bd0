variable "environment" { type = string }
variable "network" { type = string }
variable "size" { type = string }

# It stands for a cloud's database.
resource "terraform_data" "server" {
  input = { network = var.network, size = var.size }
}

output "address" { value = "db-${var.size}.${var.environment}.internal" }
output "connections" { value = var.size == "large" ? 500 : 50 }
