"""The metrics, each under the name of its folder in sql/. They return tables; nothing prints or draws."""
