"""Builders of the Kubernetes objects that a job needs. They return plain documents and call nothing."""
