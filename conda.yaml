# The tested versions. They are under pip so that MLflow's uv and virtualenv managers can use them.
name: churnflow
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - babel==2.19.0
      - charset-normalizer==3.5.3
      - clevercsv==0.8.5
      - duckdb==2.0.1
      - filelock==4.7.0
      - jinja2==3.1.6
      - joblib==1.6.0
      - lightgbm==4.7.0
      - llvmlite==0.50.0
      - matplotlib==3.11.2
      - mlflow==3.18.2
      - numba==0.68.1
      - numpy==2.4.6
      - optuna==5.1.0
      - pandas==3.1.2
      - pyarrow==26.0.1
      - pydantic==2.14.4
      - python-calamine==0.11.0
      - pyyaml==6.0.5
      - rich==15.0.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - sqlalchemy==2.1.10
      - threadpoolctl==3.8.0
      - typer==0.29.5
      - xlsxwriter==3.3.7
