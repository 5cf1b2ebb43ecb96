/* Detects the end of our login session.
 *
 * Signing out ends a console program without a call of its control handler. Only windows get
 * WM_ENDSESSION, so this makes a hidden one. Session 0 never ends, and gets none. */
#pragma once

/* `on_end` is called on another thread. Windows ends the process when it returns, or after about
 * five seconds. Only the first call has an effect. */
void sign_out_watch(void (*on_end)(void));
