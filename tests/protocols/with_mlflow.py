"""`with_mlflow.py FOLDER PORT`: MLflow's own scoring server, on the pipeline in FOLDER."""

import sys
from pathlib import Path

import joblib
import mlflow.sklearn
import pandas as pd
import uvicorn
from mlflow.models import infer_signature
from mlflow.pyfunc import scoring_server

folder = Path(sys.argv[1])
mlflow.sklearn.save_model(
    joblib.load(folder / "pipeline"),
    folder / "mlflow",
    signature=infer_signature(pd.read_csv(folder / "rows.csv")),
    pyfunc_predict_fn="predict_proba",
    serialization_format="cloudpickle",
    pip_requirements=[],
)
uvicorn.run(
    scoring_server.init(mlflow.pyfunc.load_model(folder / "mlflow")),
    port=int(sys.argv[2]),
    log_level="warning",
)
