spack:
  repos:
    kernos: ../../spack_repo/kernos
  specs:
    - kernos +cuda cuda_arch=90
  concretizer:
    unify: true
  view: true
