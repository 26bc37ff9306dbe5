spack:
  repos:
    kernos: ../../spack_repo/kernos
  specs:
    - kernos +rocm amdgpu_target=gfx90a
  concretizer:
    unify: true
  view: true
