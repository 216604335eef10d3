#include "ranks.h"

int main(int argc, char **argv) { return comm_conformance_main(argc, argv, NULL); }
