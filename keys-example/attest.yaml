version: 1
claims:
  has-total:
    says: The export ends with a total
    required:
      - type: command
        collect:
          run: grep -q ^total, export.csv
