/* What a graph's node does: a kernel, a copy, a child graph and so on. graph.h has its place in the graph. */
#pragma once

#include "cuda/driver/graph/graph.h"

/* Checks a request, and makes a node do it, copying what it points to. What a new node gives the program, such as an
 * allocation's address, is written back to the request. */
enum status node_set(struct node *node, struct node_request *request);

/* Gives a node new parameters, of the type that it has. Memory nodes and conditional nodes cannot be changed. */
enum status node_change(struct node *node, struct node_request *request);

/* Checks a kernel's call, and makes a node launch a copy of it. */
enum status node_set_call(struct node *node, const struct kernel_call *call);

/* Makes a node do what another does, with clones of its bodies. */
enum status node_copy(struct node *to, const struct node *from);

/* Frees a node's parameters and bodies, and leaves it an empty node. */
void node_clear(struct node *node);
