/* Browsers keep a login until a 401 refuses it, and have no way to sign out. This route refuses the
 * token that its link was made for, and sends any other back to where the link was. */
#ifndef TD_SERVER_SIGN_IN_H
#define TD_SERVER_SIGN_IN_H

#include "server/http/response.h"

td_handler td_sign_in;

#endif
