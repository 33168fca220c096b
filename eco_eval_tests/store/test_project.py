import pytest

from eco_eval.errors import BadInput
from eco_eval.spec.ecosystem import load_ecosystem, shared_project
from eco_eval.store import project
from eco_eval.store.project import Project


@pytest.fixture
def find(tmp_path, monkeypatch):
    """The home that a new process, started in `typed_in`, finds for an ecosystem's folder or for its name."""
    monkeypatch.delenv("ECO_EVAL_HOME")
    (tmp_path / "elsewhere").mkdir()
    for name in ("shop", "bank"):
        (tmp_path / "project/evals" / name).mkdir(parents=True)
        (tmp_path / "project/evals" / name / "ecosystem.yaml").write_text(f"name: {name}")

    def find(typed_in, by_name=False):
        monkeypatch.setattr(project, "_loaded", {})
        monkeypatch.chdir(tmp_path / typed_in)
        return (Project.named("shop") if by_name else load_ecosystem(tmp_path / "project/evals/shop").project).home

    return find


@pytest.mark.parametrize("git", [True, False])
@pytest.mark.parametrize("first", ["project", "project/evals/shop", "elsewhere"])
def test_wherever_the_first_command_is_typed_later_ones_find_its_history(find, tmp_path, git, first):
    if git:
        (tmp_path / "project/.git").mkdir()
    started = find(first)
    assert started == tmp_path / "project/.eco_eval" or not git
    (started / "store/shop").mkdir(parents=True)
    places = ["project", "project/evals", "project/evals/shop", "project/evals/bank", "elsewhere"]
    assert {find(place) for place in places} == {started}
    assert {find(place, by_name=True) for place in places[:3]} == {started}
    assert shared_project(tmp_path / "project/evals/shop").home == started


def test_the_projects_history_comes_before_that_of_the_current_folder(find, tmp_path):
    (tmp_path / "elsewhere/.eco_eval").mkdir()
    assert find("elsewhere") == tmp_path / "elsewhere/.eco_eval"
    (tmp_path / "project/.eco_eval").mkdir()
    assert find("elsewhere") == tmp_path / "project/.eco_eval"


def test_one_server_does_not_show_an_ecosystem_from_the_wrong_history(find, tmp_path):
    (tmp_path / "project/evals/shop/.eco_eval").mkdir()
    with pytest.raises(BadInput, match="different places"):
        shared_project(tmp_path / "project/evals")


def test_two_projects_in_one_process_keep_their_own_histories(find, tmp_path):
    for name in ("shop", "bank"):
        (tmp_path / "project/evals" / name / ".eco_eval").mkdir()
    shop, bank = (load_ecosystem(tmp_path / "project/evals" / name) for name in ("shop", "bank"))
    assert [each.project.home.parent.name for each in (shop, bank)] == ["shop", "bank"]
    assert Project.named("shop") == shop.project
