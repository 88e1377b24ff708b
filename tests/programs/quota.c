/* Preloaded, it stands in for a kernel with quotas: the user may have 32 MB of the disk at small/.
 */
#include <errno.h>
#include <sys/quota.h>
#include <sys/vfs.h>

int quotactl(int command, const char *device, int id, caddr_t out)
{
    (void)device;
    (void)id;
    struct statfs disk;
    if (command != (int)QCMD((unsigned)Q_GETQUOTA, USRQUOTA) || statfs("small", &disk) != 0) {
        errno = ESRCH;
        return -1;
    }
    *(struct dqblk *)out = (struct dqblk){
        .dqb_bsoftlimit = 32 << 10,
        .dqb_bhardlimit = 512 << 10,
        .dqb_curspace = (disk.f_blocks - disk.f_bfree) * (unsigned long)disk.f_frsize,
    };
    return 0;
}
