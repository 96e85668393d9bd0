variable "cidr" { type = string }

# It stands for a cloud's network, which a new range replaces.
resource "terraform_data" "vpc" {
  triggers_replace = var.cidr
}

output "id" { value = terraform_data.vpc.id }
