# conda-forge has no Airflow 3.4, so the libraries come from the same pins that `make` uses.
# With uv among the dependencies, micromamba installs the pip section with it, as the IOMETE plugin needs.
name: airflow-workbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - uv
  - pip:
      - -r requirements.txt
      - -e .
