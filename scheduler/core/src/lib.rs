//! Every decision of the Windlass scheduler, free of I/O and clocks.
