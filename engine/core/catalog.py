"""The catalog of methods, kinds of feature and tools. It names their modules but does not import them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    """What a method needs and offers.

    Code outside `engine.methods` checks these fields instead of the method's name.
    """

    title: str
    model_path: str  # The method's Model class, as "module.Class" within engine.methods.
    report_sentence: str  # The sentence that describes the method in the report.
    # The noun for the things that k counts. (2D)²PCA has two nouns, because its k is a pair of numbers.
    nouns: tuple[str, ...] = ("components",)
    # The start of a component's name, such as "PC" in "PC1". There is one prefix for each number in k.
    prefixes: tuple[str, ...] = ("PC",)
    # Whether a sample's scores are a matrix instead of a vector. Such a method needs images and offers the
    # "columns" distance, and its scatter plot shows principal coordinates.
    has_matrix_scores: bool = False
    # Whether the method is supervised. It is then fitted again when the classes change.
    needs_classes: bool = False
    is_nested: bool = True  # Whether the first components stay the same when k changes.
    # Whether the method's eigenvalues are those of the features' covariance matrix. Only such eigenvalues can
    # be compared with the noise floor, which is the level that noise alone would reach.
    has_noise_floor: bool = False
    # Whether the comparison and the recognition test always include this method. Its model must then be an
    # OrthonormalModel.
    is_always_compared: bool = False
    # Whether the method scales each feature to unit variance when the samples are vectors, such as the rows
    # of a table.
    scales_vectors: bool = False
    # A note that explains each component's share of the variance. It is for methods that do not compute these
    # shares from eigenvalues.
    variance_note: str = ""
    # A phrase that says how the default k is chosen. It is empty if k depends only on the variance threshold.
    default_k_rule: str = ""

    @property
    def axis_name(self) -> str:
        return "Axis" if self.has_matrix_scores else "Component"

    @property
    def axes_name(self) -> str:
        return self.nouns[-1].split()[-1]


_K_FROM_EIGENVALUES = "a number between 2 and 20 that was chosen from the eigenvalues of a PCA"

METHODS = {
    "pca": Method(
        "PCA",
        "pca.Pca",
        "Principal component analysis (PCA) was applied to the {values}, with variances divided by N − 1.",
        has_noise_floor=True,
        is_always_compared=True,
    ),
    "2dpca": Method(
        "2DPCA",
        "two_dimensional.TwoDimensional",
        "Two-dimensional PCA (2DPCA) was applied: the centred image matrices were projected on the "
        "eigenvectors of their width-by-width image covariance matrix.",
        ("axes",),
        ("Axis ",),
        has_matrix_scores=True,
        is_always_compared=True,
    ),
    "2d2pca": Method(
        "(2D)²PCA",
        "two_dimensional.TwoDimensional",
        "Two-directional two-dimensional PCA ((2D)²PCA) was applied: the centred image matrices were "
        "projected on the eigenvectors of both their height-by-height and width-by-width image "
        "covariance matrices.",
        ("row axes", "column axes"),
        ("Row ", "Column "),
        has_matrix_scores=True,
        is_always_compared=True,
    ),
    "fisher": Method(
        "Fisherfaces",
        "fisher.Fisher",
        "Regularised linear discriminant analysis (Fisherfaces) was applied to the leading principal "
        "components of the {values}.",
        prefixes=("LD",),
        needs_classes=True,
        scales_vectors=True,
        variance_note="The axes are in the order in which they separate the classes. "
        "A share is what one adds to the reconstructions",
        default_k_rule="all that the classes have",
    ),
    "nmf": Method(
        "NMF",
        "nmf.Nmf",
        "Non-negative matrix factorisation (NMF; scikit-learn's coordinate descent from NNDSVDa) was applied "
        "to the {values}, denoised by PCA and less each one's lowest level.",
        prefixes=("NMF",),
        is_nested=False,
        variance_note="Each share is what a component adds to those before it. "
        "Another k gives other components",
        default_k_rule=_K_FROM_EIGENVALUES,
    ),
    "ica": Method(
        "ICA",
        "ica.Ica",
        "Independent component analysis (ICA; scikit-learn's FastICA) was applied to the leading principal "
        "components of the {values}, with the log cosh or the skewness contrast, "
        "whichever gave the lower entropy.",
        prefixes=("IC",),
        is_nested=False,
        variance_note="The components are in the order of their shares. Another k gives other components",
        default_k_rule=_K_FROM_EIGENVALUES,
    ),
}


@dataclass(frozen=True)
class FeatureKind:
    """What a kind of feature needs and offers. Other code checks these fields, not the kind's name."""

    extractor: str  # The kind's Extractor class, as "module.Class" within engine.features.kinds.
    # Whether the features are computed from the prepared images. If not, they come straight from the source,
    # and the options Normalise and Align do not apply.
    uses_prepared_images: bool = True
    needs_objects: bool = False  # Whether the object in each image must be found first.
    needs_weights: bool = False  # Whether the pretrained network must be installed.
    gives_images: bool = False  # Whether a sample's features are an image instead of a vector.
    # Whether each feature is the fraction of one pixel that the object covers. The object's outline is then
    # the contour at 0.5.
    has_outlines: bool = False


FEATURES = {
    "pixels": FeatureKind("pixels.PixelExtractor", gives_images=True),
    "silhouette": FeatureKind(
        "silhouette.SilhouetteExtractor",
        uses_prepared_images=False,
        needs_objects=True,
        gives_images=True,
        has_outlines=True,
    ),
    "network": FeatureKind("network.NetworkExtractor", uses_prepared_images=False, needs_weights=True),
}


@dataclass(frozen=True)
class OptionalOutput:
    """A group of optional outputs.

    The user adds it with an option of `analyze`, or with a check box in the Export dialog.
    """

    title: str  # The title of the group's section in the report.
    help: str
    always_reported: bool = False
    json_file: str = ""  # The name of the JSON file that holds the results of the group's tools.
    is_printed: bool = False  # Whether the command also prints the group's section in the terminal.


OPTIONAL_OUTPUTS = {
    "compare": OptionalOutput("Comparison", "the methods side by side"),
    "findings": OptionalOutput("Findings", "outliers, duplicates and suspect labels", always_reported=True),
    "tests": OptionalOutput(
        "Tests",
        "the noise floor, whether the classes differ, and what the components follow",
        True,
        "tests.json",
        is_printed=True,
    ),
    "map": OptionalOutput("Map", "a t-SNE map of the features at k"),
    "recipes": OptionalOutput(
        "Recipes", "other features and preparations, tried on a sample", is_printed=True
    ),
}
# The choices of the `--write` option, each with its help text.
WRITABLE_SAMPLES = {
    "rebuilt": "the samples rebuilt at k, and so denoised",
    "residual": "what the reconstructions leave",
    "prepared": "the samples as they were analysed",
    "cleaned": "copies of the analysed files, in folders by class",
}

ANALYZE_COMMAND = "analyze"
WINDOW_ONLY = ""  # This marks a tool that only the window uses.
# The keys are the modules of engine.analysis that define a TOOL. Each value says when that tool's outputs are
# written: it is the name of a command, or a key of OPTIONAL_OUTPUTS.
TOOLS = {
    "data.grid": ANALYZE_COMMAND,
    "components.eigenimages": ANALYZE_COMMAND,
    "components.variance": ANALYZE_COMMAND,
    "components.scatter": ANALYZE_COMMAND,
    "clustering.dendrogram": ANALYZE_COMMAND,
    "reconstruction": ANALYZE_COMMAND,
    "components.build_up": ANALYZE_COMMAND,
    "components.histogram": ANALYZE_COMMAND,
    "clustering.distance_matrix": ANALYZE_COMMAND,
    "components.principal_axes": ANALYZE_COMMAND,
    "components.biplot": ANALYZE_COMMAND,
    "components.eigenvectors": ANALYZE_COMMAND,
    "data.sample_table": ANALYZE_COMMAND,
    "timeseries.time_courses": ANALYZE_COMMAND,
    "data.outlines": ANALYZE_COMMAND,
    "data.mean_shapes": ANALYZE_COMMAND,
    "clustering.tsne_map": "map",
    "guidance.recipe_comparison": "recipes",
    "compare": "compare",
    "quality.outliers": "findings",
    "quality.duplicates": "findings",
    "quality.label_errors": "findings",
    "statistics.parallel_analysis": "tests",
    "statistics.class_differences": "tests",
    "statistics.associations": "tests",
    "recognition": "evaluate",
    "new_samples": "project",
    "components.one_component": WINDOW_ONLY,
    "components.inverse_map": WINDOW_ONLY,
    "components.score_editor": WINDOW_ONLY,
    "nearest_neighbours": WINDOW_ONLY,
    "clustering.cluster_summaries": WINDOW_ONLY,
    "data.preparation": WINDOW_ONLY,
    "guidance.confounds": WINDOW_ONLY,
    "guidance.overview": WINDOW_ONLY,
}
