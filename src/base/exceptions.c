#include "base/exceptions.h"

/* Only assembly refers to this symbol. */
__attribute__((used)) _Unwind_Reason_Code cml_refuse_exception(int version, _Unwind_Action actions)
{
    (void)version;
    return actions & _UA_SEARCH_PHASE ? _URC_FATAL_PHASE1_ERROR : _URC_CONTINUE_UNWIND;
}
