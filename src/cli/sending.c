#include "cli/sending.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/progress.h"

enum {
    MOST_DATAGRAM_BYTES = 65507,
    /* How long a refusal may take to come back. */
    CONNECTION_ANSWER_MS = 2000,
    DATAGRAM_ANSWER_MS = 20,
};

static enum link_mood ask_mood(void *context)
{
    (void)context;
    return progress_is_stopped() ? LINK_GIVING_UP : LINK_RECORDING;
}

static bool fail_link(const struct link *link, struct spur_error *error)
{
    return fail_errno(error, "%s: cannot send the trace", link->url);
}

/* A reset tells the receiver that the trace is cut, even if this process is killed. */
static void reset_on_close(const struct link *link, bool resets)
{
    if (link->address.kind == LINK_TCP)
        setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets},
                   sizeof(struct linger));
}

static bool send_packets(struct outlet *outlet, const char *packets, size_t size,
                         struct spur_error *error)
{
    struct link *link = &((struct sending *)outlet)->link;
    if (outlet->takes_single_packets && size > MOST_DATAGRAM_BYTES)
        return fail(error, SPUR_ELIMIT,
                    "%s: a packet of %zu bytes does not fit a datagram; send it over tcp://",
                    link->url, size);
    /* A second connection would begin another trace, so a break is final. */
    if (!link->epoch) {
        if (!spur_link_come_up(link))
            return fail_link(link, error);
        reset_on_close(link, true);
    }
    return spur_link_send_unframed(link, packets, size) || fail_link(link, error);
}

bool sending_init(struct sending *sending, const char *url, struct spur_error *error)
{
    const char *fault = spur_link_init(&sending->link, url, NULL);
    sending->link.meanwhile = ask_mood;
    sending->outlet = (struct outlet){send_packets, sending->link.address.kind == LINK_UDP};
    return !fault || fail(error, SPUR_EUSAGE, "%s: %s", url, fault);
}

bool sending_finish(struct sending *sending, struct spur_error *error)
{
    const struct link *link = &sending->link;
    if (link->address.kind == LINK_SERIAL)
        return true;
    bool is_connection = link_is_connection(link->address.kind);
    reset_on_close(link, false);
    if (is_connection)
        shutdown(link->fd, SHUT_WR);
    poll(&(struct pollfd){.fd = link->fd, .events = POLLIN}, 1,
         is_connection ? CONNECTION_ANSWER_MS : DATAGRAM_ANSWER_MS);
    return read(link->fd, &(char){0}, 1) >= 0 || errno == EAGAIN || fail_link(link, error);
}

void sending_close(struct sending *sending)
{
    spur_link_close(&sending->link);
}
