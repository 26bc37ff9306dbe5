spack:
  repos:
    kernos: ../../spack_repo/kernos
  specs:
    - kernos
  concretizer:
    unify: true
  view: true
