"""MLflow's own server on loopback, with a fake of Unity Catalog beside it that is written from MLflow's client."""

import re
from urllib.parse import parse_qsl, urlsplit

from eco_eval_tests.fakes.server import Response

UNITY_CATALOG = "/api/2.0/mlflow/unity-catalog/"


class HostedMlflow:
    """A handler for `serve`. As `is_databricks`, it refuses bare experiment names and the workspace's old registry."""

    def __init__(self, database, monkeypatch, is_databricks):
        from mlflow.server import app, handlers
        from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        uri, artifacts = f"sqlite:///{database}", (database.parent / "hosted-artifacts").as_uri()
        monkeypatch.setattr(handlers, "_tracking_store", SqlAlchemyStore(uri, artifacts))
        monkeypatch.setattr(handlers, "_model_registry_store", Registry(uri))
        self._mlflow, self._is_databricks = app.test_client(), is_databricks
        self.models, self.files = {}, {}

    def __call__(self, request):
        path, query = urlsplit(request.path)[2:4]
        if path.startswith("/api/2.0/fs/files/"):
            self.files[path.removeprefix("/api/2.0/fs/files")] = request.content
            return Response()
        if path.startswith(UNITY_CATALOG):
            asked = request.json if request.content else dict(parse_qsl(query))
            try:
                return self._unity_catalog(request.method, path.removeprefix(UNITY_CATALOG), asked) or {}
            except KeyError:
                return _error("RESOURCE_DOES_NOT_EXIST", 404)
        if self._is_databricks and re.search("registered-models|model-versions", path):
            return _error("PERMISSION_DENIED", 403)
        if self._is_databricks and path.endswith("experiments/create") and request.json["name"][0] != "/":
            return _error("INVALID_PARAMETER_VALUE", 400)
        reply = self._mlflow.open(
            request.path, method=request.method, data=request.content, content_type="application/json"
        )
        return Response(reply.data, reply.status_code)

    def _unity_catalog(self, method, route, asked):
        if route.endswith("is-databricks-sdk-models-artifact-repository-enabled"):
            return {"is_databricks_sdk_models_artifact_repository_enabled": True}
        name = re.fullmatch(r"name ?= ?'([^']+)'", asked["filter"])[1] if "filter" in asked else asked["name"]
        if not re.fullmatch(r"\w+\.\w+\.\w+", name):
            return _error("INVALID_PARAMETER_VALUE", 400)
        if route == "registered-models/create":
            self.models[name] = {"aliases": {}, "versions": {}, "made": 0}
        model = self.models[name]
        if route == "model-versions/create":
            model["made"] += 1
            asked["version"] = str(model["made"])
            tags = {tag["key"]: tag["value"] for tag in asked["tags"]}
            model["versions"][asked["version"]] = asked | {"tags": tags, "status": "READY"}
        version = model["versions"][asked["version"]] if "version" in asked else None
        match method, route.partition("/")[2]:
            case "POST", "alias":
                model["aliases"][asked["alias"]] = asked["version"]
            case "DELETE", "alias":
                del model["aliases"][asked["alias"]]
            case _, "set-tag":
                version["tags"][asked["key"]] = asked["value"]
            case _, "update":
                version["description"] = asked["description"]
            case _, "search":
                return {"model_versions": [each | {"tags": []} for each in model["versions"].values()]}
            case _ if version:
                return {"model_version": version | {"tags": _pairs(version["tags"], "key", "value")}}
            case _:
                return {"registered_model": {"name": name, "aliases": _pairs(model["aliases"], "alias", "version")}}
        return None


def _pairs(mapping, *names):
    return [dict(zip(names, pair, strict=True)) for pair in mapping.items()]


def _error(code, status):
    return Response({"error_code": code, "message": code}, status)
