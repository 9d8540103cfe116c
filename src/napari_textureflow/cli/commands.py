"""The commands. Each imports its work when it runs, so that ``--help`` is quick."""

import warnings
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ..core.settings import FOR_VOLUMES, LENGTHS, RELAXATION, Settings
from .console import reporting
from .options import (
    Format,
    Output,
    Overlay,
    Scheduler,
    SettingsFile,
    given,
    overridden,
    parse_pixel_size,
    with_settings,
)

if TYPE_CHECKING:
    from ..batch.study import Study
    from ..recipe import Recipe

Flows = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...",
        help="Saved flows, folders of them, or OrientationJ's tables of vectors.",
    ),
]


@with_settings(Settings.model_fields)
def estimate(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Images, or folders of them. Each scene is an input."),
    ],
    output: Output,
    relax: Annotated[
        bool | None,
        Option("--relax/--no-relax", help="Relax each flow too.", show_default=False),
    ] = None,
    volume: Annotated[
        bool | None,
        Option(
            "--volume/--planes",
            help="Measure each z-stack as a volume. [default: planes]",
            show_default=False,
        ),
    ] = None,
    patch: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="An image or .tpatch of the texture; once for each texture."),
    ] = None,
    patch_box: Annotated[
        tuple[int, int, int, int] | None,
        Option(metavar="TOP LEFT HEIGHT WIDTH", help="Cut the patch from a study's first image."),
    ] = None,
    period: Annotated[
        float | None,
        Option(help="The symmetry, in degrees, of a patch from an image. [default: automatic]"),
    ] = None,
    mask: Annotated[
        Path | None,
        Option(help="Measure in this mask, ROI or GeoJSON. A folder's are paired by name."),
    ] = None,
    pixel_size: Annotated[
        str | None,
        Option(
            "--pixel-size",
            "--voxel-size",
            metavar="SIZE",
            help="0.5, or y and x as 0.5x0.25, or z, y and x as 2x0.5x0.5. Overrides the files'.",
        ),
    ] = None,
    unit: Annotated[
        str | None, Option(help="The unit of --pixel-size and of the results, such as um.")
    ] = None,
    settings: SettingsFile = None,
    overlay: Overlay = False,
    kind: Format = "tflow",
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Measure the flow of images, all with the same settings. Finished files are skipped."""
    with reporting() as console:
        from ..batch.inputs import Source
        from ..batch.measuring import estimate_files
        from ..batch.results import Destination
        from ..batch.running import cluster

        patches = patch or []
        if patches and patch_box:
            raise ValueError("Give --patch or --patch-box, not both.")
        if period is not None and not (patches or patch_box):
            raise ValueError("--period describes a patch. Give --patch or --patch-box too.")
        study = _study(settings, options, relax, volume, pixel_size, unit)
        study = replace(study, box=patch_box, period=period).with_patches([*map(Source, patches)])
        destination = Destination(output, kind, overlay)
        also_read = [*patches, *filter(None, [settings])]
        with cluster(scheduler):
            estimate_files(inputs, study, destination, console, mask=mask, also_read=also_read)


@with_settings(RELAXATION)
def relax(
    inputs: Flows,
    output: Output,
    settings: SettingsFile = None,
    overlay: Overlay = False,
    kind: Format = "tflow",
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Remove noise from flows, fill their small holes, and reject what is no flow."""
    with reporting() as console:
        from ..batch.measuring import relax_files
        from ..batch.results import Destination
        from ..batch.running import cluster
        from ..recipe import Recipe

        saved = Recipe.load(settings).settings if settings else Settings()
        chosen = overridden(saved, options)
        # What neither a file nor an option sets stays as each flow has it.
        changes = chosen.model_dump(include=set(RELAXATION if settings else given(options)))
        with cluster(scheduler):
            relax_files(inputs, changes, Destination(output, kind, overlay), console)


def summarize(
    inputs: Flows,
    output: Annotated[Path, Option("--output", "-o", metavar="TABLE.csv", help="The table.")],
    labels: Annotated[
        Path | None,
        Option(help="A row for each label, ROI or GeoJSON region. A folder's are paired by name."),
    ] = None,
    regions: Annotated[bool, Option("--regions", help="A row for each coherent region.")] = False,
    by: Annotated[
        Literal["texture", "family", "depth"] | None,
        Option(help="A row for each texture, family of crossing fibres, or depth in a volume."),
    ] = None,
    helix_axis: Annotated[
        str | None,
        Option(
            metavar="AXIS",
            help="A volume's helix angle about z, y, x, or two voxels: 0,50,50,99,50,60.",
        ),
    ] = None,
    boundary: Annotated[
        bool, Option("--boundary", help="Also TABLE-boundary.csv: angles to outlines and lines.")
    ] = False,
    band: Annotated[
        float | None,
        Option(help="The width of --boundary's bands, in the flows' unit. [default: automatic]"),
    ] = None,
    reach: Annotated[
        float | None, Option(help="Leave out what is farther than this from a boundary.")
    ] = None,
    reference: Annotated[
        float | None,
        Option(metavar="DEGREES", help="Where relative angles start. [default: the long axis]"),
    ] = None,
    defects: Annotated[
        bool, Option("--defects", help="Also TABLE-defects.csv and TABLE-density.csv.")
    ] = False,
    defect_radius: Annotated[
        float | None,
        Option(
            help="The loop on which a defect must show, in the flows' unit. [default: automatic]"
        ),
    ] = None,
    tracks: Annotated[
        bool, Option("--tracks", help="As --defects, with each defect's track and speed.")
    ] = False,
    frame_interval: Annotated[
        str | None, Option(metavar="STEP", help="Such as 5min or 2um. Overrides the files'.")
    ] = None,
    plots: Annotated[
        Literal["png", "svg", "pdf"] | None,
        Option(help="Also the tables' plots, each beside its image, in TABLE-plots/."),
    ] = None,
    distribution: Annotated[
        bool, Option("--distribution", help="Also TABLE-distribution.csv: histograms of angles.")
    ] = False,
    rose: Annotated[
        Literal["png", "svg"] | None, Option(help="Also a rose plot of each flow, in TABLE-roses/.")
    ] = None,
    orientationj: Annotated[
        bool, Option("--orientationj", help="Also OrientationJ's tables, in TABLE-orientationj/.")
    ] = False,
    paraview: Annotated[
        bool, Option("--paraview", help="Also each volume's flow as a .vti, in TABLE-paraview/.")
    ] = False,
    compare: Annotated[
        bool,
        Option(
            "--compare", help="Also TABLE-comparison.csv and figures: a test of the conditions."
        ),
    ] = False,
    report: Annotated[
        bool, Option("--report", help="Also TABLE-report.html: tests, methods and every image.")
    ] = False,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="What to compare or plot; once for each. [default: order_parameter]",
        ),
    ] = None,
    animals: Annotated[
        bool,
        Option(
            "--animals", help="Each subfolder of a condition, not each image, is one replicate."
        ),
    ] = False,
) -> None:
    """Write one table of angles, order, sizes and curvatures, with file and folder columns."""
    options = locals().copy()  # each is a field of `Analysis`
    with reporting() as console:
        from ..batch.summarizing import Analysis, summarize_files

        options["columns"] = column or ()
        asked = Analysis(**{one.name: options[one.name] for one in fields(Analysis)})
        summarize_files(inputs, output, asked, console)


def flatten(
    image: Annotated[Path, Argument(help="An image.")],
    flow: Annotated[Path, Argument(help="Its saved flow.")],
    output: Annotated[Path, Option("--output", "-o", help="A .tif or a .png.")],
    square: Annotated[
        bool, Option("--square", help="Lay the texture's lines along the rows and columns.")
    ] = False,
    size: Annotated[float, Option(help="The result's pixels to one of the patch's.")] = 1.0,
    scene: Annotated[str | None, Option(help="The scene, if the image has several.")] = None,
) -> None:
    """Resample an image so that its texture lies flat."""
    with reporting() as console:
        from ..batch.flattening import flatten_file

        flatten_file(image, flow, output, console, scene=scene, square=square, size=size)


def sample(folder: Annotated[Path, Argument(metavar="FOLDER", help="A new folder.")]) -> None:
    """Write a study to try: two conditions of cells, with their labels and the true answers."""
    with reporting() as console:
        from ..samples import write_study

        write_study(folder, progress=console.progress)
        console.result(folder, "Wrote images/, labels/ and truth.csv in")


def demo() -> None:
    """Open napari on a sample. With no display, write the sample's flow and overlay instead."""
    from ..demo import main

    main()


def _study(
    settings: Path | None,
    options: dict[str, Any],
    relax: bool | None,
    volume: bool | None,
    pixel_size: str | None,
    unit: str | None,
) -> "Study":
    """The study that a settings file and the options ask for together."""
    from ..batch.study import Study
    from ..core.units import Calibration, unit_symbol
    from ..measure.image import checked_pixel_size
    from ..recipe import Recipe

    recipe = Recipe.load(settings) if settings else Recipe()
    unit = unit and unit_symbol(unit)
    typed_lengths = not given(options).keys().isdisjoint(LENGTHS)
    if _has_old_fibre_size(recipe) and options["fibre_size"] is None:
        warnings.warn(
            f"{settings} is from a study of release 0.1, and fixes a fibre size, so no other size "
            'is measured. To measure them all, set its "fibre_size" to null.',
            stacklevel=1,
        )
    recipe = replace(
        recipe,
        settings=overridden(recipe.settings, options),
        relax=recipe.relax if relax is None else relax,
        volume=recipe.volume if volume is None else volume,
        unit=recipe.unit or unit,
        chosen_from=None if typed_lengths else recipe.chosen_from,
    )
    if not recipe.relax and (idle := given(options).keys() & RELAXATION):
        raise ValueError(f"--{min(idle).replace('_', '-')} bears on relaxation. Add --relax.")
    if not recipe.volume and (idle := given(options).keys() & FOR_VOLUMES):
        raise ValueError(f"--{min(idle).replace('_', '-')} bears on volumes. Add --volume.")
    physical = recipe.settings.lengths_in == "physical"
    other_unit = unit and unit != unit_symbol(recipe.unit or unit)
    if other_unit and ((physical and typed_lengths) or not pixel_size):
        raise ValueError(f"The settings file is in {recipe.unit}. Use that unit.")
    if pixel_size is None:
        return Study.of(recipe)
    sides = checked_pixel_size(parse_pixel_size(pixel_size), 3 if recipe.volume else 2)
    return Study(recipe, Calibration(sides, unit or recipe.unit or "unit"))


def _has_old_fibre_size(recipe: "Recipe") -> bool:
    """Whether a study of release 0.1 saved this. Each chose a fibre size unless it was given."""
    follows_fibres = recipe.settings.mode == "fibres" and not recipe.patches
    released = "images" in (recipe.chosen_from or {})
    return released and follows_fibres and recipe.settings.fibre_size is not None
