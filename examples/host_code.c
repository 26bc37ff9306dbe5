#include <stdio.h>

#include <kernos/kernos.h>

int main(void) {
  float field[3][4] = {{9, 9, 0, 0}, {0, 0, 0, 7}, {8, 0, 0, 7}};
  int32_t regions[3][4];
  kernos_array const image = {.data = field, .type = KERNOS_FLOAT32, .rank = 2, .extent = {3, 4}};
  kernos_array const labels = {.data = regions, .type = KERNOS_INT32, .rank = 2, .extent = {3, 4}};
  kernos_options options = {0};

  int64_t count = 0;
  if (kernos_initialize() != KERNOS_OK || kernos_set_real(&options, "threshold", 5) != KERNOS_OK ||
      kernos_set_integer(&options, "min_size", 2) != KERNOS_OK ||
      kernos_label(&image, &labels, &count, &options) != KERNOS_OK) {
    puts(kernos_last_error());
    return 1;
  }
  kernos_options_free(&options);
  printf("%d regions\n", (int)count);
  return kernos_finalize() == KERNOS_OK && count == 2 && regions[2][3] == 2 ? 0 : 1;
}
