/** Errors as gRPC statuses with `google.rpc` details (A2A 1.0 §10.6), and back. */
import { status as Code, Metadata, type StatusObject } from "@grpc/grpc-js"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { ProtocolVersion } from "../../domain/caller.ts"
import {
  type A2AError,
  PushNotificationNotSupported,
  TaskNotCancelable,
  UnsupportedOperation
} from "../../domain/protocol/errors.ts"
import type { OperationName } from "../../domain/protocol/operations.ts"
import { detailsOf, errorCodes, errorFromWire, grpcCodes } from "../gateway/errors.ts"
import { codecOf } from "./wire/codec.ts"
import { found } from "./wire/declare.ts"
import { errorDetails, status } from "./wire/standard.ts"

const trailer = "grpc-status-details-bin"
const Status = codecOf(found(status.messages[0], "Status"))
const detailCodecs = new Map(
  errorDetails.messages.map((message) => [`type.googleapis.com/${message.typeName}`, codecOf(message)])
)

/** Most clients drop a call whose trailers pass 8 KiB, and a message is in them twice, once percent-encoded. */
const messageLength = 400

/** 0.3 clients go by the code alone, and know these two only as UNIMPLEMENTED. */
const codeOf = ({ _tag }: A2AError, version: ProtocolVersion) =>
  version === "0.3" && (_tag === "UnsupportedOperation" || _tag === "PushNotificationNotSupported")
    ? grpcCodes.UNIMPLEMENTED
    : grpcCodes[errorCodes[_tag].grpc]

export const statusOf = (error: A2AError, version: ProtocolVersion): StatusObject => {
  const code = codeOf(error, version)
  const message = error.message.slice(0, messageLength).toWellFormed()
  const details = detailsOf(error).map((detail) => ({
    typeUrl: detail["@type"],
    value: detailCodecs.get(detail["@type"])?.encode(detail).toString("base64")
  }))
  const metadata = new Metadata()
  metadata.set(trailer, Status.encode({ code, message, details }))
  return { code, details: message, metadata }
}

const readPacked = Schema.decodeUnknownSync(
  Schema.Array(Schema.Struct({ typeUrl: Schema.String, value: Schema.optionalKey(Schema.String) }))
)

const unpack = Option.liftThrowable((bytes: Buffer) =>
  readPacked(Status.decode(bytes).details).map(({ typeUrl, value = "" }) => ({
    "@type": typeUrl,
    ...detailCodecs.get(typeUrl)?.decode(Buffer.from(value, "base64"))
  }))
)

/** The details that a status carries, if any can be read. */
export const detailsIn = ({ metadata }: StatusObject) => {
  const [bytes] = metadata.get(trailer)
  return Buffer.isBuffer(bytes) ? Option.getOrUndefined(unpack(bytes)) : undefined
}

/** The error that a peer meant. Without details, as in 0.3, the operation tells apart errors that share a code. */
export const errorOf = (received: StatusObject, operation: OperationName): A2AError => {
  const { code, details: message } = received
  const details = detailsIn(received)
  if (!details?.length) {
    if (code === Code.FAILED_PRECONDITION && operation === "CancelTask")
      return new TaskNotCancelable({ message })
    if (code === Code.UNIMPLEMENTED) {
      return new (operation.includes("Push") ? PushNotificationNotSupported : UnsupportedOperation)({
        message
      })
    }
  }
  return errorFromWire({ message, details, grpc: code })
}
