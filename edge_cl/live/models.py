"""The models of one `run`: those that it was given, and the regions made on its page."""

import gc
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from edge_cl.errors import BudgetError, EdgeCLError
from edge_cl.live.errors import NotFoundError, stopped
from edge_cl.live.served import Host, ServedModel
from edge_cl.live.sharing import NEW_MODEL, expected_bytes
from edge_cl.model.writer import Writer
from edge_cl.settings import Options, method_of
from edge_cl.sources.crop import parse_crop
from edge_cl.sources.labels import clean, identity
from edge_cl.store.folder import ModelFolder
from edge_cl.store.regions import Region, new_region_folder, regions_in, remove_region_folder

MOST_MODELS, SPARE_REGIONS, LONGEST_NAME = 32, 3, 100
WHOLE_FRAME = "0,0,1,1"


class ServedModels:
    """Any thread may use it. The first model holds the folders of new regions."""

    def __init__(self, options: Options, host: Host) -> None:
        self._options, self._host = options, host
        self._served: list[ServedModel] = []
        self._changing, self._is_stopped = threading.Lock(), False

    def __iter__(self) -> Iterator[ServedModel]:
        return iter(self._served)

    def __len__(self) -> int:
        return len(self._served)

    @property
    def first(self) -> ServedModel:
        return self._served[0]

    def open(self, folders: Sequence[ModelFolder], *, expects_regions: bool) -> None:
        given = [folder.root.resolve() for folder in folders]
        if repeated := [root for root in given if given.count(root) > 1]:
            raise EdgeCLError(f"{repeated[0]} is given more than once. Name each MODEL once.")
        regions = [path for root in given for path in regions_in(root) if path not in given]
        everything = [*folders, *map(ModelFolder, regions)]
        expected = [expected_bytes(folder) for folder in everything[1:]]
        for index, folder in enumerate(everything):
            later, is_region = sum(expected[index:]), index >= len(folders)
            options = self._options_of_region(folder) if is_region else self._options
            # A new model would take the whole budget. It leaves some, unless it then cannot fit.
            if expects_regions and not folder.holds_model():
                with suppress(BudgetError):
                    self._open(folder, options, later + SPARE_REGIONS * NEW_MODEL, is_region)
                    continue
            self._open(folder, options, later, is_region)

    def named(self, name: object = None) -> ServedModel:
        """By its name or its folder's. Without either, the one model that `run` was given."""
        served = self._served
        if name is None:
            found = [each for each in served if not each.is_region]
        else:
            found = [each for each in served if identity(each.name) == identity(str(name))]
            # So that renaming it on the page breaks no program.
            found = found or [each for each in served if each.folder.root.name == name]
        if len(found) == 1:
            return found[0]
        names = ", ".join(repr(each.name) for each in served)
        if name is None:
            raise EdgeCLError(f"There are several models. Name one as the model: {names}.")
        raise NotFoundError(f"There is no model {name!r}. Choose from {names}.")

    def add_region(
        self, name: str, crop: str | Sequence[float] | None = None, *, inspect: bool = False
    ) -> ServedModel:
        """A new, empty model. One of the first's kind gets its features, to share its backbone."""
        with self._changing:
            self._refuse_if_stopped()
            crop = None if crop is None else _region_of(crop)
            region = Region(self._free_name(name), crop, method_of(None, inspect=inspect))
            if len(self) >= MOST_MODELS:
                raise EdgeCLError(f"There can be {MOST_MODELS} regions at most. Remove one first.")
            gc.collect()  # The plan counts on the memory of any region that was removed.
            folder = ModelFolder(new_region_folder(self.first.folder.root, name))
            try:
                region.write(folder.root)
                return self._open(folder, self._options_of_region(folder), 0, is_region=True)
            except EdgeCLError as error:
                remove_region_folder(folder.root)
                if isinstance(error, BudgetError):
                    raise BudgetError(f"There is no room for another region. {error}") from error
                raise

    def change_region(
        self, served: ServedModel, name: str | None, crop: str | Sequence[float] | None
    ) -> None:
        """Rename it, move it, or both. It keeps what it has learnt."""
        with self._changing:
            self._refuse_if_stopped()
            region = Region.read(served.folder.root)
            if name is not None:
                region = replace(region, name=self._free_name(name, served))
            if crop is not None and (moved := _region_of(crop)) != served.crop:
                if self._options.crop and not served.is_region:
                    raise EdgeCLError(
                        "--crop fixes this region. To move it, start edge-cl run without --crop."
                    )
                served.change("move", crop=moved)
                region = replace(region, crop=moved)
            region.write(served.folder.root)
            if region.name and region.name != served.name:
                self._unname(served)
                served.name = region.name
                self._name(served)

    def remove_region(self, served: ServedModel) -> None:
        """With all that it has learnt."""
        with self._changing:
            self._refuse_if_stopped()
            if not served.is_region or served not in self._served:
                raise EdgeCLError(
                    f"{served.name!r} is a MODEL of the command line, so only you can delete it."
                )
            self._served = [each for each in self._served if each is not served]
            served.stop(abandoning=True)
            served.release()
            self._unname(served)
            remove_region_folder(served.folder.root)

    def stop(self) -> None:
        """Save every model. It may be called again after an interrupt."""
        # A sender that stalls in mid-line must not keep the last save from its memory.
        self._host.sharing.decoding.adjust(math.inf)
        with self._changing:
            self._is_stopped = True
        for served in self:
            served.stop()

    def release(self) -> None:
        for served in reversed(self._served):
            served.release()

    def _open(
        self, folder: ModelFolder, options: Options, later: int, is_region: bool
    ) -> ServedModel:
        """`later` is the bytes to leave for models that are opened after it."""
        writer = Writer(folder, options, live=True)
        writer.opener.beside = self._host.sharing.taken + later
        served = ServedModel(writer, self._host, is_region=is_region)
        twins = [each for each in self if identity(each.name) == identity(served.name)]
        self._served = [*self._served, served]
        if twins:
            raise EdgeCLError(
                f"{twins[0].folder.root} and {folder.root} are both called {served.name!r}, so a "
                "request could not tell them apart. Rename one folder, or delete its region.json."
            )
        self._name(served)
        return served

    def _options_of_region(self, folder: ModelFolder) -> Options:
        """The budget's options. A region's features are its own, or else the first model's."""
        given, first = self._options, self.first
        budget = Options(
            profile=given.profile, memory=given.memory, rate=given.rate, device=given.device
        )
        if folder.holds_model():
            return budget
        own = replace(budget, method=Region.read(folder.root).method)
        if own.traits.inspects != first.model.traits.inspects:
            return own
        if first.folder.holds_model() and not first.model.traits.holds_pictures:
            return replace(budget, like=str(first.folder.root))
        return first.model.plan.pin_features(replace(given, crop=None))

    def _free_name(self, name: str, owner: ServedModel | None = None) -> str:
        if not 0 < len(name.strip()) <= LONGEST_NAME:
            raise EdgeCLError(f"A region needs a name of 1 to {LONGEST_NAME} characters.")
        name = clean(name)
        if any(identity(each.name) == identity(name) for each in self if each is not owner):
            raise EdgeCLError(f"There is a region {name!r} already. Choose another name.")
        return name

    def _refuse_if_stopped(self) -> None:
        if self._is_stopped:
            raise stopped()

    def _name(self, served: ServedModel) -> None:
        for listener in self._host.listeners:
            listener.on_named(served)

    def _unname(self, served: ServedModel) -> None:
        for listener in self._host.listeners:
            listener.on_unnamed(served)


def _region_of(crop: str | Sequence[float]) -> str | None:
    return None if (region := parse_crop(crop)) == WHOLE_FRAME else region
