// packets: floods its own loopback device for 1 s. Run it in a network namespace of its own whose
// receive steering names another CPU, which then takes every packet in a softirq.
#include "work.h"
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

int main(void) {
    int receiver = socket(AF_INET, SOCK_DGRAM, 0), sender = socket(AF_INET, SOCK_DGRAM, 0);
    struct ifreq device = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct sockaddr_in address = {AF_INET, htons(9000), {htonl(INADDR_LOOPBACK)}, {0}};
    if (ioctl(sender, SIOCSIFFLAGS, &device) != 0 ||
        bind(receiver, (struct sockaddr *)&address, sizeof address) != 0 ||
        connect(sender, (struct sockaddr *)&address, sizeof address) != 0)
        return 1;
    for (int batch = 0; batch < 10000 && cpu_seconds() < 1; batch++)
        for (int packet = 0; packet < 100; packet++)
            send(sender, "x", 1, 0);
    return 0;
}
