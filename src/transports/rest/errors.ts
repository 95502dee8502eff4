/** The body of an error on REST (A2A 1.0 §11.6), and wherever else HTTP has no binding to speak for it. */
import { detailsOf, errorCodes } from "../gateway/errors.ts"
import { errorOf, type Failure, jsonReply, statusOf } from "../http/server/exchange.ts"

export const writeStatus = (failure: Failure) => {
  const error = errorOf(failure)
  return JSON.stringify({
    error: {
      code: statusOf(failure),
      status: errorCodes[error._tag].grpc,
      message: error.message,
      details: detailsOf(error)
    }
  })
}

export const statusReply = (failure: Failure) => jsonReply(writeStatus(failure), statusOf(failure))
