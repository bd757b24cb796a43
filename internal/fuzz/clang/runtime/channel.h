/* What the driver and a program's server share: two pipes, and a file of counters. */
enum { orders_fd = 197, answers_fd = 198, counters_fd = 199, counters_size = 1 << 16 };
