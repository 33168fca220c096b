"""Makes a whole copy of another commit, or says why it cannot. The working tree is never touched."""

import glob
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from eco_eval.dependencies.contents import ABSENT
from eco_eval.dependencies.files import is_env_file, is_environment, is_secret_file, is_within
from eco_eval.dependencies.observation import NAMED_LIKE_A_LOG, Observation
from eco_eval.dependencies.record import OUTPUT, Dependency
from eco_eval.dependencies.source import SCRIPT
from eco_eval.errors import BadInput, CannotMeasure
from eco_eval.files.git import git
from eco_eval.spec.ecosystem import Ecosystem
from eco_eval.store.project import git_root
from eco_eval.wording import some
from eco_eval.workers import processes
from eco_eval.workers.interpreter import Interpreter, python_in
from eco_eval.workers.service import Logged
from eco_eval.workers.user_code import UserCode

SUBMODULE, LINK = "160000", "120000"
LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "*requirements*.txt")


class Checkout:
    """Today's checkout, and what a copy of another commit needs from it."""

    def __init__(self, ecosystem: Ecosystem, runs_here: bool, logs: Collection[str] = ()) -> None:
        """`logs` are the names of the files that a run has been seen only to append to."""
        self._ecosystem, self._project = ecosystem, ecosystem.code.files
        self.root = git_root(ecosystem.folder) or ecosystem.folder
        self._tracked = set(self._listed("--cached", "--recurse-submodules"))
        others = self._listed("--others", "--directory")
        self._environments = [path for path in others if is_environment(path)]
        self._files = set(self._files_of_system()) if runs_here else set()
        self._shared = self._project.matcher(ecosystem.config.shared)
        own = [path for path in self._files - self._tracked if is_within(path, str(self.root))]
        secrets = [path for path in others if is_env_file(path) or is_secret_file(path)]
        self.lent = sorted({*secrets, *(path for path in own if is_env_file(path)), *self._shared_among(others)})
        # A new source file that the older commit needed would stop it from loading, and so cannot go unnoticed.
        new_code = set(filter(SCRIPT.search, self._listed("--others", "--exclude-standard")))
        self._to_build = sorted(
            path
            for path in {*own} - {*self.lent} - {path for path in new_code if "." in os.path.basename(path)}
            if self._project.name_of(path) not in logs and not self._is_a_log(path)
        )

    def export(self, commit: str, copy: Path) -> None:
        """The commit's own files, with its submodules and large files."""
        self._require_shared(self._files)
        self._export(self.root, commit, copy, copy)
        # It is a repository too, for a system that asks git which commit it is.
        git(copy, "init", "--quiet")
        objects, shallow = (self.root / git(self.root, "rev-parse", "--git-path", at) for at in ("objects", "shallow"))
        (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(objects))
        (copy / ".git/HEAD").write_text(commit)
        if shallow.exists():
            shutil.copy(shallow, copy / ".git")
        git(copy, "read-tree", "HEAD")

    def lend(self, copy: Path) -> None:
        for path in self.lent:
            if not os.path.lexists(twin := Path(self.moved(path, copy))):
                twin.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, twin)
                if is_env_file(path):
                    twin.write_bytes(
                        twin.read_bytes().replace(os.fsencode(self.root / "_")[:-1], os.fsencode(copy / "_")[:-1])
                    )
        for folder in (Path(path) for path in self._environments if path.endswith("node_modules")):
            if (twin := Path(self.moved(str(folder), copy))).parent.is_dir() and not twin.exists():
                link_node_modules(folder, self.root, lambda path: self.moved(path, copy))

    def interpreter(self, copy: Path, setup: str | None) -> Interpreter:
        """Today's, or a layer over it where a command could install into it or look for it in the checkout."""
        today = self._ecosystem.code.interpreter
        own = next((path for path in self._environments if is_within(today.path, path)), None)
        if not (setup or own):
            return today
        folder = Path(self.moved(own, copy)) if own else copy.with_name("environment")
        return Interpreter(str(layer_over(today, folder)), self._project)

    def build(self, code: UserCode, setup: str | None, copy: Path) -> None:
        """Run `setup`, and require that each file or folder that today's system has outside git is then there."""
        if setup:
            before = {path: self._project.contents.of(path).digest for path in self._files}
            code.log("setup").unlink(missing_ok=True)
            running = Logged(setup, code.folder, code.project_folder, code.variables, code.log("setup"))
            if running.process.wait():
                raise running.failure(f"ended with {processes.how_it_ended(running.process.returncode)}")
            running.end()
            if changed := [path for path, digest in before.items() if self._project.contents.of(path).digest != digest]:
                raise CannotMeasure(
                    f"`{setup}` rewrote today's {some(sorted(changed), 5)}. Build that again, and have the command "
                    "write by a relative path."
                )
        held = [path for path in (*self._tracked, *self.lent) if not _is_a_placeholder(Path(path))]
        folders = {self.root, *(folder for path in held for folder in Path(path).parents)}
        units = (
            next(at for at in (Path(path), *Path(path).parents) if at.parent in folders) for path in self._to_build
        )
        if missing := [unit for unit in dict.fromkeys(units) if not _is_built(Path(self.moved(str(unit), copy)))]:
            raise self._incomplete([*map(str, missing)], setup)

    def changed(self, commit: str, *globs: str) -> dict[str, str]:
        """The files that are no longer as they were in the commit, unless ignored: git's name for each, and ours."""
        paths = git(self.root, "diff", "-z", "--name-only", "--no-renames", commit, "--", *globs).split("\0")
        names = {path: self._project.name_of(str(self.root / path)) for path in paths if path}
        return {path: name for path, name in names.items() if not self._project.ignores(name)}

    def repinned(self, commit: str, locks: Iterable[str]) -> list[str]:
        """The installed packages that are named in a line which the lists have lost, unless pinned as before."""
        whole = git(self.root, "diff", "-U1000000", "--no-color", "--no-ext-diff", commit, "--", *locks)
        lines = [(line[:1], re.sub(r"(^|\s)#.*", "", line[1:]).strip(" \t\\,")) for line in whole.splitlines()]
        then, now = (Counter(text for sign, text in lines if sign in signs) for signs in (" -", " +"))
        words = re.findall(r"[A-Za-z][\w.-]*", "\n".join(line for line in then - now if not line.startswith("--")))
        named = {_normalised(re.split(r"-\d", word)[0]) for word in words}
        kept = dict(_pins(then).items() & _pins(now).items())
        code, node_modules = self._ecosystem.code, Path(self._project.root, "node_modules")
        installed = [name for name in code.interpreter.packages() if _normalised(name) not in kept]
        if node_modules.is_dir() and not code.modules:
            installed += [f"node_modules/{entry.name}" for entry in node_modules.iterdir()]
        return sorted(name for name in installed if _normalised(os.path.basename(name).lstrip("@")) in named)

    def require_own_files(self, observation: Observation, copy: Path, setup: str | None) -> None:
        """After the run: it neither missed a file that today's system has, nor used one of today's that differs."""
        for each in observation.noted:
            if not isinstance(each, Dependency) or each.kind != "file" or each.state == OUTPUT:
                continue
            path = os.path.normpath(os.path.join(self.moved(self._project.folder, copy), each.name))
            if is_within(path, str(copy)):
                today = str(self.root / Path(path).relative_to(copy))
                is_missed = each.state == ABSENT and not each.rewritten and not os.path.exists(path)
                if is_missed and os.path.exists(today) and not any(is_within(at, today) for at in self._tracked):
                    raise self._incomplete([today], setup)
            elif is_within(path := os.path.realpath(path), str(self.root)) and self._differs(path, copy):
                raise CannotMeasure(f"it used today's {path}, so it was not the older system. Use a relative path.")
            else:
                self._require_shared([path])

    def variables(self, copy: Path) -> dict[str, str]:
        """Paths into the checkout lead into the copy, and so do the project's own packages, installed or not."""
        installed = self._ecosystem.code.interpreter.installation()
        origins = [url2pathname(url.path) for url in map(urlsplit, installed.origins) if url.scheme == "file"]
        places = [*(os.path.join(origin, inner) for origin in origins for inner in ("src", "")), *installed.paths]
        first = [twin for place in places if (twin := self._into_copy(place, copy)) != place]
        moved = {
            name: os.pathsep.join(self._into_copy(part, copy) for part in value.split(os.pathsep))
            for name, value in os.environ.items()
        }
        return moved | {"PYTHONPATH": os.pathsep.join(filter(None, [*first, moved.get("PYTHONPATH")]))}

    def moved(self, path: str, copy: Path) -> str:
        return str(copy / Path(path).relative_to(self.root))

    def _require_shared(self, paths: Iterable[str]) -> None:
        """Data outside the checkout is today's for both sides. Modules there are lent, as packages are."""
        outside = (path for path in paths if not (is_within(path, str(self.root)) or path.endswith(".py")))
        names = (self._project.name_of(path) for path in outside if os.path.isfile(path) and not is_env_file(path))
        if unshared := sorted(name for name in names if not self._shared.match(name)):
            raise BadInput(
                f"the system has files outside the checkout, which would be today's: {some(unshared, 5)}. If no change "
                f'alters them, add `shared: ["{unshared[0]}"]`. Otherwise build them inside the checkout, with `setup`.'
            )

    def _differs(self, path: str, copy: Path) -> bool:
        return self._project.contents.of(path).digest != self._project.contents.of(self.moved(path, copy)).digest

    def _into_copy(self, text: str, copy: Path) -> str:
        """What neither git holds nor the system rests on, such as a job's own credentials, stays where it is."""
        if not (os.path.isabs(text) and is_within(path := os.path.realpath(text), str(self.root))):
            return text
        if any(is_within(path, environment) for environment in self._environments):
            return text
        twin = self.moved(path, copy)
        return twin if os.path.exists(twin) or any(is_within(each, path) for each in self._to_build) else text

    def _files_of_system(self) -> Iterator[str]:
        """All that any of its programs could use, notes aside."""
        code = self._ecosystem.code
        observation = Observation(self._project, dict)
        observation.begin(code.serving)
        observation.runs_unseen([])
        for path in {
            self._project.path_of(each.name) for each in observation.noted if each.kind in ("file", "settings")
        }:
            if not self._project.is_note(*os.path.split(path)):
                yield path

    def _shared_among(self, others: list[str]) -> Iterator[str]:
        for top in (path for path in others if self._ecosystem.config.shared and path not in self._environments):
            below = (os.path.join(at, name) for at, _, names in os.walk(top, followlinks=True) for name in names)
            yield from (
                path
                for path in (top, *below)
                if self._shared.match(self._project.name_of(path)) and os.path.isfile(path)
            )

    def _is_a_log(self, path: str) -> bool:
        return bool(NAMED_LIKE_A_LOG.search(self._project.name_of(path))) and self._project.contents.was_written(path)

    def _listed(self, *options: str) -> list[str]:
        return [str(self.root / name) for name in git(self.root, "ls-files", "-z", *options).split("\0") if name]

    def _export(self, repository: Path, commit: str, folder: Path, copy: Path) -> None:
        folder.mkdir(exist_ok=True)
        index = copy.with_name(f"index-{commit}")
        git(repository, f"--work-tree={folder}", "read-tree", "--reset", "-u", "--no-sparse-checkout",
            "--no-recurse-submodules", commit, GIT_INDEX_FILE=str(index))  # fmt: skip
        index.unlink()
        for entry in filter(None, git(repository, "ls-tree", "-r", "-z", "-l", commit).split("\0")):
            details, name = entry.split("\t", 1)
            (mode, _, content, size), path = details.split(), folder / name
            if self._project.ignores(self._project.name_of(today := str(self.root / path.relative_to(copy)))):
                continue
            if mode == SUBMODULE:
                self._export(_holder_of(content, repository, name), content, path, copy)
            elif mode == LINK and path.is_symlink() and is_within(target := os.readlink(path), str(self.root)):
                path.unlink()
                path.symlink_to(self.moved(target, copy))
            elif mode != LINK and int(size) < 1024 and self._project.is_walked(today) and _is_a_pointer(path):
                fix = f"Run `git lfs install`, and `git lfs fetch origin {commit}`."
                raise BadInput(f"{name} is only a Git LFS pointer. {fix}")

    def _incomplete(self, paths: list[str], setup: str | None) -> BadInput:
        names = [self._project.name_of(path) for path in paths]
        built = f", and `{setup}` did not build" if setup else ""
        return BadInput(
            f"the system has files that git does not hold{built}: {some(names, 5)}. Add `setup: COMMAND` that builds "
            f'them from a checkout, or `shared: ["{names[0]}"]` if no change alters them, or `ignore: ["{names[0]}"]` '
            "if they cannot change an answer. If they are new with this change, `git add` them."
        )


def _holder_of(commit: str, repository: Path, name: str) -> Path:
    """The repository that has a submodule's commit. One that today's commit has dropped is still under .git."""
    for place in (repository / name, repository / git(repository, "rev-parse", "--git-path", f"modules/{name}")):
        with suppress(BadInput):
            if (place / ".git").exists() or (place / "HEAD").exists():
                git(place, "cat-file", "-e", f"{commit}^{{commit}}")
                return place
    raise BadInput(
        f"the submodule {name} lacks the commit {commit[:12]}. Run `git submodule update --init --recursive`, "
        f"and `git -C {name} fetch origin {commit}`."
    )


def _pins(lines: Iterable[str]) -> dict[str, frozenset[str]]:
    """Each Python package's exact versions, from `name==1.2` or from the names of its wheels."""
    pins = defaultdict[str, frozenset[str]](frozenset)
    for name, version in re.findall(r"\b([A-Za-z][\w.-]*?)(?:==|-)(\d[\w.+*]*)", "\n".join(lines)):
        pins[_normalised(name)] |= {version}
    return pins


def _normalised(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _is_a_pointer(path: Path) -> bool:
    return path.read_bytes().startswith(b"version https://git-lfs.github.com/spec/")


def _is_a_placeholder(path: Path) -> bool:
    return path.name.startswith((".git", ".keep", "README"))


def _is_built(path: Path) -> bool:
    """A name with a hash or a UUID in it is another in each build."""
    pattern = re.sub(r"[\da-f][\da-f-]{7,}", "*", glob.escape(path.name))
    return any(
        each.is_file() or any(not _is_a_placeholder(inner) for inner in each.iterdir())
        for each in path.parent.glob(pattern)
    )


def layer_over(interpreter: Interpreter, folder: Path) -> Path:
    """Make an environment that sees the interpreter's packages but cannot alter them, and give its Python."""
    made = subprocess.run([interpreter.path, "-m", "venv", "--without-pip", folder], capture_output=True, text=True)
    if not (python := python_in(folder)):
        raise BadInput(f"{interpreter.path} could not make an environment for it: {made.stderr.strip()}")
    sites = [place for place in interpreter.installation().paths if place.endswith("-packages")]
    own_site = next(path for path in folder.glob("[Ll]ib/**/site-packages"))
    (own_site / "lent.pth").write_text("".join(f"import site; site.addsitedir({place!r})\n" for place in sites))
    for program in Path(interpreter.path).parent.iterdir():
        twin = Path(python).with_name(program.name)
        if program.is_file() and program.stat().st_size < 10_000 and not twin.exists():
            first_line, _, rest = program.read_bytes().partition(b"\n")
            if first_line.startswith(b"#!") and b"python" in first_line:
                twin.write_bytes(b"#!%s\n%s" % (os.fsencode(python), rest))
                shutil.copymode(program, twin)
    return Path(python)


def link_node_modules(folder: Path, root: Path, moved: Callable[[str], str]) -> None:
    """Each package by itself: `npm ci` then removes only links, and a workspace's own packages are the copy's."""
    Path(moved(str(folder))).mkdir()
    for entry in folder.iterdir():
        target, twin = str(entry.resolve()), Path(moved(str(entry)))
        if entry.name.startswith("@") and entry.is_dir():
            link_node_modules(entry, root, moved)
        elif entry.name not in (".cache", ".package-lock.json"):
            is_own = is_within(target, str(root)) and "node_modules" not in Path(target).parts
            try:
                twin.symlink_to(moved(target) if is_own else entry, entry.is_dir())
            except OSError as error:
                raise BadInput(
                    f"{folder} cannot be lent: {error.strerror}. On Windows, turn on Developer Mode."
                ) from None
