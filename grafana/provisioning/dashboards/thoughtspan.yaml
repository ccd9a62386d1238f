# A dashboard cannot read the environment, so each backend has a folder whose links lead to its tree.

apiVersion: 1

providers:
  - name: thoughtspan
    folder: thoughtspan
    type: file
    options:
      path: /var/lib/grafana/dashboards/${THOUGHTSPAN_BACKEND}
