/* For calls.c. NAME is its own function's. */
#ifndef NAME
#define NAME own
#endif
#define QUOTED(name) #name
#define CALLS(name) "main plugins enter " QUOTED(name)

static void NAME(void (*here)(const char *))
{
    here(CALLS(NAME));
}

void enter(void (*here)(const char *));
void enter(void (*here)(const char *))
{
    NAME(here);
}
