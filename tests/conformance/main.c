#include "conformance.h"

int main(int argc, char **argv) { return um_conformance_main(argc, argv); }
