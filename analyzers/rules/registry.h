#pragma once

#include "analyzers/rules/rule.h"

namespace torchvet {

extern const Rule kUncheckedCode;
extern const Rule kUnusedSuppression;
extern const Rule kSavedTensorModified;
extern const Rule kLeafModified;
extern const Rule kProtectedViewModified;
extern const Rule kOverlappingWrite;
extern const Rule kInputModified;
extern const Rule kGraphReused;
extern const Rule kDataMutationInForward;
extern const Rule kDataHidesModification;
extern const Rule kParameterReplacedInForward;
extern const Rule kTensorOnCtx;
extern const Rule kOutputOnCtx;
extern const Rule kSavedTensorModifiedInBackward;
extern const Rule kMissingMarkDirty;
extern const Rule kGradOutputModified;
extern const Rule kFunctionArity;
extern const Rule kDynamicShapeInCapture;
extern const Rule kSyncInCapture;
extern const Rule kGraphInputRebound;
extern const Rule kHostValueFrozen;
extern const Rule kGraphOutputOverwritten;

}  // namespace torchvet
