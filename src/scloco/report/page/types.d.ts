// What _content.py puts in the page.

interface Marker {
  gene: string;
  gene_id?: string;
  logfoldchange: number | null;
  pct_group: number | null;
  pct_reference: number | null;
  pval_adj: number | null;
}

/** The genes that passed a test. */
interface Comparison {
  genes: Marker[];
  /** With batches: whether a gene had to recur in them, was only compared within them, or all were pooled. */
  basis: "recurring" | "within" | "pooled" | "few" | null;
}

interface ListFit {
  name: string;
  score: number;
  fit: number;
  chosen: boolean;
  genes: string;
  missing: string;
}

interface SetShare {
  gene_set: string;
  reference: string;
  share: number;
  se: number;
  random_high: number | null;
  genes: string;
}

interface Composition {
  column: string;
  values: [string, number][];
  n_present: number;
  n_values: number;
}

type Verdict = "distinct" | "continuous" | "noise";

/** A cluster that is too small to judge has null for all that the audit gives. */
interface Cluster {
  label: string;
  colour: string;
  cells: number;
  cells_id: string;
  /** Clusters that only noise or a covariate divides have one number. */
  twins: number | null;
  population: string | null;
  verdict: Verdict | null;
  borderline: boolean | null;
  closest: string | null;
  merged_as: string | null;
  explained_by: string | null;
  split_from: string | null;
  low_quality: boolean | null;
  genes_per_cell: number | null;
  mito_share: number | null;
  mixture_of: string | null;
  can_split: boolean | null;
  replication?: number | null;
  is_of_one_batch?: boolean | null;
  mostly_from?: string | null;
  branch_genes: string | null;
  known_as?: string | null;
  unnamed_because?: string | null;
  markers: Comparison;
  /** Against each cluster that it was tested against. */
  pairs: (Comparison & { reference: string })[];
  lists?: ListFit[];
  sets?: SetShare[];
  composition: Composition[];
  /** Of the report's `measurements`. */
  medians: (number | null)[];
  earlier: Composition | null;
  earlier_name: string | null;
  earlier_lineage: string | null;
  /** In a report with nothing left to name, every cluster has one. */
  final_name: string | null;
}

interface TreeNode {
  name: string;
  parent: number;
  verdict: Verdict | null;
  is_leaf: boolean;
}

/** The lists run over the points. A code or a tile is -1 where a point has none. */
interface Embedding {
  name: string;
  x: number[];
  y: number[];
  clusters: number[];
  columns: { name: string; values: string[]; colours: string[]; codes: number[] }[];
  tiles: number[];
  tile_cells: number;
  /** Each tile's mean of the report's `measurements`. */
  measurements: (number | null)[][];
  genes: { ranges: string; levels: string } | null;
}

interface ClusterReport {
  batch_key: string | null;
  title: string;
  groupby: string;
  /** The same in every report of these clusters. */
  clustering_id: string;
  measurements: string[];
  clusters: Cluster[];
  nodes: TreeNode[];
  embedding: Embedding | null;
  expression: {
    genes: string[];
    ids: string[];
    /** The genes of each antigen that is no gene itself, by its name in capitals. */
    antigens: Record<string, number[]>;
    step: number;
    means: string;
    percentages: string;
  };
}

// What the script keeps.

/** The reader's work on a cluster. A name or a lineage of null follows the report's. */
interface Entry {
  name: string | null;
  lineage: string | null;
  action: Action;
  note: string;
  /** Whether its name is chosen. */
  isDecided: boolean;
  /** The `cells_id` of the cluster that it was named along with, if any. */
  leader: string;
}

type Action = "discard" | "split" | "";
type Edits = Map<number, Partial<Entry>>;
type Step = { edits: Edits; field: string };
type Change = "chosen" | "edited" | "saved" | "genes" | "view" | "colouring";
type Value = string | number | null;

/** A table's column: the value that is downloaded, and how it is drawn if not as text. */
interface Column<Row> {
  heading: string;
  value: (row: Row) => Value;
  draw?: (row: Row) => Child;
}

/** How the points are coloured. Those with a higher `layer` are drawn on top. */
interface Paint {
  colour: (point: number) => string;
  layer: (point: number) => number;
  describe: (point: number) => string;
  key: Key | null;
}

/** What the colours mean: a swatch for each, or the two ends of a scale. */
interface Key {
  title: string;
  swatches?: Swatch[];
  scale?: { lowest: string; highest: string; meaning: string };
}

type Swatch = { text: string; colour: string };
type Size = { width: number; height: number };
type Camera = Place & { zoom: number };
/** Its middle, half of its width, and the point that it stands for. */
type Label = Place & { text: string; half: number; point: number; anchor: Place };
type OwnerAt = (x: number, y: number) => string | undefined;

interface Place {
  x: number;
  y: number;
}

type Child = Node | string | null | undefined | false;
