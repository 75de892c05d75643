/* Has static probes. It prints how often it found the semaphore of one raised. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): SystemTap's name */
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

volatile unsigned short shop_order_semaphore __attribute__((section(".probes")));
volatile unsigned short shop_costly_semaphore __attribute__((section(".probes")));
long stock = 1L << 40;

void weigh(int grams, const char *item);
__attribute__((noinline)) void weigh(int grams, const char *item)
{
    __asm__ volatile("" : : "r"(grams), "r"(item));
}

int main(int count, char **words)
{
    const char *item = "tea";
    int raised = 0;
    /* The kernel reads no page that the program has not touched. */
    (void)*(const volatile char *)item;
    for (int n = 0; count > 1 && n < atoi(words[1]); n++) {
        STAP_PROBE4(shop, order, -n, item, 7, stock);
        weigh(-5 * n, item);
        if (shop_costly_semaphore) {
            STAP_PROBE1(shop, costly, n);
            raised++;
        }
        usleep(1000);
    }
    printf("%d\n", raised);
    return 0;
}
