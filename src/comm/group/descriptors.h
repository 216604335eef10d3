/* Descriptors that never block, and that no child keeps, whether or not it calls exec: a child's
 * copy of a socket would make a dead rank look alive. Each gives -1 and errno on failure. */
#ifndef UM_COMM_GROUP_DESCRIPTORS_H
#define UM_COMM_GROUP_DESCRIPTORS_H

int um_descriptor_socket(int family);
int um_descriptor_accept(int listener);
int um_descriptor_event(void);
/* -1 is allowed. It keeps errno. */
void um_descriptor_close(int descriptor);

#endif
