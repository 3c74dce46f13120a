// What _content.py puts in the page.

interface Marker {
  gene: string;
  gene_id?: string;
  logfoldchange: number | null;
  pct_group: number | null;
  pct_reference: number | null;
  reference: string;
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
  expected: number;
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
  /** Whether the tree has its genes against `closest`. */
  is_compared: boolean | null;
  n_cells: number | null;
  verdict: Verdict | null;
  borderline: boolean | null;
  closest: string | null;
  merged_as: string | null;
  explained_by: string | null;
  split_from: string | null;
  mixture_of: string | null;
  can_split: boolean | null;
  replication?: number | null;
  lineage: string | null;
  known_as?: string | null;
  unnamed_because?: string | null;
  markers: Marker[];
  against_closest: Marker[];
  against_sibling: Marker[];
  lists?: ListFit[];
  sets?: SetShare[];
  composition: Composition[];
}

interface TreeNode {
  name: string;
  parent: number;
  verdict: Verdict | null;
  is_leaf: boolean;
}

interface ClusterReport {
  id: string;
  title: string;
  groupby: string;
  clusters: Cluster[];
  nodes: TreeNode[];
  embedding: { name: string; points: number[][] } | null;
  expression: { genes: string[]; ids: string[]; step: number; means: string; percentages: string };
}

/** What the reader has typed for a cluster. */
interface Entry {
  name: string;
  note: string;
}

type Child = Node | string | null | undefined | false;
