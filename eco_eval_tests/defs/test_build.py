"""The definitions that a folder of ecosystems gives."""

import dagster as dg

from eco_eval.defs.build import build_definitions


def test_a_malformed_ecosystem_fails_a_scheduled_run_with_its_fault(toy):
    definitions = build_definitions(toy.configure("evaluation", treshold={}).folder)
    [schedule] = definitions.schedules
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    run = definitions.resolve_job_def(schedule.job_name).execute_in_process(raise_on_error=False)
    [failure] = run.get_step_failure_events()
    assert "evaluation.treshold: unknown key" in failure.step_failure_data.error.message
