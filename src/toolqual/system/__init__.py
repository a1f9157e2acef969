"""Operating system services: files, sockets, processes, signals, threads and polling."""
