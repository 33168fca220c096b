"""The web app: the REST API and the dashboard, behind the guards."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from eco_eval.reports.html import STYLE_SHEET
from eco_eval.web.routes import ecosystems, experiments, golden, jobs, labels, releases, runs, settings, site
from eco_eval.web.routes.contract import RECORD_SCHEMAS
from eco_eval.web.server import applications_app
from eco_eval.web.workspace import Workspace


def create_app(workspace: Workspace, token: str | None = None) -> FastAPI:
    app = applications_app(
        workspace.root,
        workspace.store,
        token,
        title="eco_eval",
        version=version("eco-eval"),
        summary="Launch evaluations, read their verdicts, and manage golden sets and releases.",
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.workspace = workspace
    for api in (ecosystems, runs, jobs, golden, labels, releases, settings):
        app.include_router(api.router)
    for topic in (site, runs, experiments, jobs, golden, labels, releases, settings):
        app.include_router(topic.pages, include_in_schema=False)
    app.add_route("/static/style.css", lambda _: FileResponse(STYLE_SHEET), include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("eco_eval.web", "static")]))
    schema = app.openapi()
    schema["components"]["schemas"] |= RECORD_SCHEMAS
    if token:
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app
