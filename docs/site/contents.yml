root: README
subtrees:
  - caption: Tutorials
    entries:
      - glob: docs/tutorials/*
  - caption: Jobs
    entries:
      - file: docs/label
      - file: docs/measure
      - file: docs/interpolate
      - file: docs/match
      - file: docs/teletext
      - file: docs/forest
      - file: docs/commit
  - caption: Using Kernos
    entries:
      - file: docs/building
      - file: docs/command
      - file: docs/python
      - file: docs/host-code
      - file: docs/c-and-fortran
      - file: docs/in-situ
      - file: docs/cluster
      - file: docs/formats
      - file: docs/reliability
      - file: docs/performance
  - caption: Reference
    entries:
      - file: docs/reference/README
      - file: docs/reference/command
      - file: docs/reference/python
      - file: docs/reference/cpp
        entries:
          - file: docs/reference/label
          - file: docs/reference/interpolate
          - file: docs/reference/match
          - file: docs/reference/teletext
          - file: docs/reference/forest
          - file: docs/reference/commit
          - file: docs/reference/io
          - file: docs/reference/mpi
      - file: docs/reference/c
      - file: docs/reference/fortran
  - caption: The project
    entries:
      - file: CHANGELOG
      - file: CONTRIBUTING
        entries:
          - glob: src/*/README
