#include "proto/packet.h"

#include "base/set_files.h"
#include "proto/rows.h"

enum { PACKET_TAG = PACKET_FIELD << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED };

bool packet_put(byte_vec *out, const void *content)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)content)->descriptor;
    Sysprof__Packet packet = SYSPROF__PACKET__INIT;
    for (unsigned i = 0; i < sysprof__packet__descriptor.n_fields; i++)
        if (sysprof__packet__descriptor.fields[i].descriptor == type)
            packet.content_case = sysprof__packet__descriptor.fields[i].id;
    packet.header = (void *)content; /* all members of the union are pointers */

    size_t size = sysprof__packet__get_packed_size(&packet);
    if (!bytes_put_number(out, PACKET_TAG) || !bytes_put_number(out, size) ||
        !VEC_RESERVE(*out, out->count + size))
        return false;
    out->count += sysprof__packet__pack(&packet, out->items + out->count);
    return true;
}

bool packet_put_header(byte_vec *out, uint64_t job_id)
{
    Sysprof__Header header = SYSPROF__HEADER__INIT;
    header.magic = SET_MAGIC;
    PROTO_SET(header, format_version, SET_VERSION);
    PROTO_SET(header, job_id, job_id);
    return packet_put(out, &header);
}

Sysprof__Packet *packet_take(struct cursor *in)
{
    if (cursor_number(in) != PACKET_TAG)
        return NULL;
    struct cursor body = cursor_take(in, cursor_number(in));
    return in->bad ? NULL : sysprof__packet__unpack(NULL, (size_t)(body.end - body.at), body.at);
}

void packet_free(Sysprof__Packet *packet)
{
    if (packet)
        sysprof__packet__free_unpacked(packet, NULL);
}
