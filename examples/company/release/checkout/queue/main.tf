variable "environment" { type = string }

# It stands for a cloud's queue.
resource "terraform_data" "queue" {
  input = "orders-${var.environment}"
}

output "queue" { value = terraform_data.queue.output }
