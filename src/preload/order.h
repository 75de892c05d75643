/*
 * Keeps Spur's libraries at the front of a child's LD_PRELOAD, where a script has put an allocator
 * or the like before them. It is safe after vfork().
 */
#ifndef SPUR_PRELOAD_ORDER_H
#define SPUR_PRELOAD_ORDER_H

#include <alloca.h>
#include <stddef.h>

/* The variable that the loader will take, with its name, or NULL. */
const char *order_find_variable(char *const *variables);

/* What a mended copy takes, or 0 if the variables are to stay as they are. */
size_t order_room_bytes(char *const *variables);
char *const *order_mend(char *const *variables, void *room);

/* The same variables, or a copy that lasts until the calling function returns. */
#define IN_ORDER(variables)                                              \
    __extension__({                                                      \
        size_t room_bytes = order_room_bytes(variables);                 \
        void *room = room_bytes ? alloca(room_bytes) : NULL;             \
        room ? order_mend(variables, room) : (char *const *)(variables); \
    })

#endif
