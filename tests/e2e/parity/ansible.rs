//! Beside `ansible-playbook`.
