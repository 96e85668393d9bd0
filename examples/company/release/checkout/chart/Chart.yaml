apiVersion: v2
name: checkout
version: 0.1.0
