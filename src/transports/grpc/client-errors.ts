/** What a failed call means. grpc-js reports a peer's status and its own troubles alike, as a code and a text. */
import { status as Code, type StatusObject } from "@grpc/grpc-js"
import { RequestTooLarge } from "../../domain/protocol/errors.ts"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { type CallError, TransportError } from "../../ports/client-transport.ts"
import { errorFromWire } from "../gateway/errors.ts"
import { transportStatus } from "../http/client/errors.ts"
import { errorOf } from "./status.ts"

/** How the status of an answer that is not gRPC begins. The HTTP status follows. */
export const notGrpc = "Received HTTP status code "

export const failureOf = (status: StatusObject, operation: OperationName, address: string): CallError => {
  const { code, details, metadata } = status
  const broken = (reason: TransportError["reason"], what: string) =>
    new TransportError({ reason, message: `${what}: ${details.replace(/ Resolution note: $/, "")}` })
  // A status that grpc-js made up has no metadata.
  const isFromPeer = Object.keys(metadata.toJSON()).length > 0

  if (details.startsWith(notGrpc)) {
    const httpStatus = Number.parseInt(details.slice(notGrpc.length))
    const http = transportStatus(httpStatus)
    return http
      ? errorFromWire({ message: `${address} answered HTTP ${httpStatus}`, http })
      : broken("bad-response", `${address} does not speak gRPC`)
  }
  if (code === Code.RESOURCE_EXHAUSTED && details.includes("larger than")) {
    return isFromPeer
      ? new RequestTooLarge({ message: details })
      : broken("too-large", `${address} sent too much at once`)
  }
  if (code === Code.DEADLINE_EXCEEDED) return broken("timeout", `The call to ${address} ran out of time`)
  if (!isFromPeer && /^(No connection established|Name resolution failed)/.test(details)) {
    return broken("unreachable", `Cannot reach ${address}`)
  }
  if (
    code === Code.CANCELLED ||
    (!isFromPeer && (code === Code.UNAVAILABLE || /RST_STREAM|^Write error/.test(details)))
  ) {
    return broken("disconnected", `The connection to ${address} broke`)
  }
  return errorOf(status, operation)
}
