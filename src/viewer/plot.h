/* Plots of the whole trace are kept, since each costs a pass. */
#ifndef SPUR_VIEWER_PLOT_H
#define SPUR_VIEWER_PLOT_H

struct kept_plot;

/* Frees a list of them. Accepts NULL. */
void plots_free(struct kept_plot *plots);

#endif
