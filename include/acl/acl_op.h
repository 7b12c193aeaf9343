/* AscendCL's single-operator calls (aclop...) are not provided. A file that `atc --singleop` writes
 * is an ordinary model: run it with the calls of acl_mdl.h. */
#ifndef KILN_ACL_ACL_OP_H_
#define KILN_ACL_ACL_OP_H_

#include "acl_base.h"

typedef struct aclopAttr aclopAttr;

#endif
