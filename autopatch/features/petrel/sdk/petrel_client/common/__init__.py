"""The modules of `petrel_client.common` that public repositories import."""
