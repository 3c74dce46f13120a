# Files that scloco.datasets downloads. Each is checked against its sha256 before use.
datasets:
  pbmc3k:
    type: anndata
    description: 2,700 PBMCs of a healthy donor, raw counts of 32,738 genes.
    license: CC-BY-4.0
    citation: 10x Genomics (2016), 3k PBMCs from a Healthy Donor.
    files:
      - name: pbmc3k_raw.h5ad
        url: https://exampledata.scverse.org/scanpy/pbmc3k_raw.h5ad
        sha256: 89a96f1beaa2dd83a687666d3f19a4513ac27a2a2d12581fcd77afed7ea653a1
  pbmc3k_processed:
    type: anndata
    description: The same cells after scanpy's clustering tutorial; its eight cell types are in `louvain`.
    license: CC-BY-4.0
    citation: >-
      10x Genomics (2016), 3k PBMCs from a Healthy Donor. Labels from the tutorial of scanpy:
      Wolf, Angerer and Theis (2018), Genome Biology 19, 15.
    files:
      - name: pbmc3k_processed.h5ad
        url: https://exampledata.scverse.org/scanpy/pbmc3k.h5ad
        sha256: 0db367b991dd95809732b218539ede489bea99113807f62ebd7ccc970025fe38
